import asyncio

OFFERS = {"north": 104.5, "south": 99.0}


async def fetch_offer(supplier):
    await asyncio.sleep(0.05)
    return OFFERS[supplier]


async def best_offer(suppliers):
    tasks = [asyncio.create_task(fetch_offer(name)) for name in suppliers]
    await asyncio.wait(tasks)
    prices = []
    for task in tasks:
        prices.append(task.result())
    return min(prices)


if __name__ == "__main__":
    print(asyncio.run(best_offer(["north", "south"])))
