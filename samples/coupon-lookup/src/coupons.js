const { Pool } = require('./pool');

const pool = new Pool(2, { coupons: { SPRING: 10 } });

function discountFor(code) {
  const connection = pool.acquire();
  const percent = connection.tables.coupons[code];
  if (percent === undefined) {
    return 0;
  }
  pool.release(connection);
  return percent;
}

for (const code of ['SPRING', 'WINTER', 'SUMMER', 'SPRING']) {
  discountFor(code);
}
