const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];

function periodOf(isoDate) {
  const [year, month] = isoDate.split('-').map(Number);
  return { year, month };
}

function capitalise(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

function titleFor(statement) {
  const period = periodOf(statement.issued);
  const name = MONTHS[period.month];
  return `Statement for ${capitalise(name)} ${period.year}`;
}

const statements = [{ issued: '2024-11-30' }, { issued: '2024-12-31' }];
console.log(statements.map(titleFor));
