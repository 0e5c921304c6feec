const { handler } = require('./index');

const event = { httpMethod: 'POST', path: '/orders', headers: { 'x-customer-id': 'c-381' } };

Promise.resolve(event)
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
