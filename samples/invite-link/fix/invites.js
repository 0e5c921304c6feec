function loadConfig() {
  process.env.PUBLIC_URL ??= 'http://localhost:3000';
  const baseUrl = process.env.PUBLIC_URL;
  const validDays = Number(process.env.INVITE_DAYS ?? 7);
  return { baseUrl, validDays };
}

function inviteLink(config, code) {
  const link = new URL('/join', config.baseUrl);
  link.searchParams.set('code', code);
  return link.href;
}

function inviteText(code) {
  const config = loadConfig();
  return `Join within ${config.validDays} days: ${inviteLink(config, code)}`;
}

console.log(inviteText('k3x9'));
