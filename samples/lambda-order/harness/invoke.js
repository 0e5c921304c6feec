const { handler } = require('./index');

const event = { httpMethod: 'POST', path: '/orders', headers: { 'x-customer-id': 'c-381' } };
const earlierEvent = { ...event, body: { items: [{ sku: 'A-100', quantity: 2 }] } };

handler(earlierEvent)
  .then(() => event)
  .then(handler)
  .then(
    (response) => console.log(JSON.stringify(response)),
    (error) => {
      const report = {
        errorType: error.name,
        errorMessage: error.message,
        trace: error.stack.split('\n'),
      };
      console.error(JSON.stringify(report, null, 2));
      process.exitCode = 1;
    },
  );
