import asyncio

TEAMS = {"ops": {"lead": "u-1", "members": ["u-1", "u-4", "u-9"]}}


async def load_team(name):
    await asyncio.sleep(0.01)
    return TEAMS[name]


async def list_members(name):
    team = await load_team(name)
    members = team["members"]
    return sorted(members)


if __name__ == "__main__":
    print(asyncio.run(list_members("ops")))
