const PRICES = { 'A-100': 1250, 'B-200': 499 };

function priceItems(items) {
  return items.reduce((sum, item) => sum + PRICES[item.sku] * item.quantity, 0);
}

function respond(statusCode, payload) {
  return { statusCode, body: JSON.stringify(payload) };
}

async function handler(event) {
  const customerId = event.headers['x-customer-id'];
  const items = event.body.items;
  const total = priceItems(items);
  return respond(201, { customerId, total });
}

module.exports = { handler };
