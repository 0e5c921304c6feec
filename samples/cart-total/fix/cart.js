const CATALOGUE = { 'A-100': 1250, 'B-200': 499 };

async function priceOf(sku) {
  await new Promise((resolve) => setTimeout(resolve, 5));
  return CATALOGUE[sku];
}

async function linePrices(cart) {
  const prices = [];
  for (const line of cart.lines) {
    prices.push((await priceOf(line.sku)) * line.quantity);
  }
  return prices;
}

async function totalFor(cart) {
  const prices = await linePrices(cart);
  return prices.reduce((sum, price) => sum + price);
}

const cart = { lines: [{ sku: 'A-100', quantity: 2 }, { sku: 'B-200', quantity: 1 }] };
totalFor(cart).then((total) => console.log(total));
