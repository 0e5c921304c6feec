const ACCOUNTS = new Map([[7, { name: 'Workshop', plan: { title: 'Team', seats: 12 } }]]);

async function findAccount(id) {
  await new Promise((resolve) => setTimeout(resolve, 5));
  return ACCOUNTS.get(id);
}

function describePlan(account) {
  return `${account.plan.title} (${account.plan.seats} seats)`;
}

async function renderBanner(id) {
  const account = await findAccount(id);
  const plan = describePlan(account);
  return `<header>${account.name}: ${plan}</header>`;
}

renderBanner(7).then((html) => console.log(html));
