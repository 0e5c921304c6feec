const PRICES = { 'A-100': 1250, 'B-200': 499 };

function priceItems(items) {
  return items.reduce((sum, item) => sum + PRICES[item.sku] * item.quantity, 0);
}

function respond(statusCode, payload) {
  return { statusCode, body: JSON.stringify(payload) };
}

async function handler(event) {
  const customerId = event.headers['x-customer-id'];
  if (!event.body) {
    return respond(400, { error: 'The request has no body' });
  }
  const items = event.body.items;
  const total = priceItems(items);
  return respond(201, { customerId, total });
}

module.exports = { handler };
