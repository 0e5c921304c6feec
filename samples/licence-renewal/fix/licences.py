from datetime import datetime, timezone


def parse_licence(record):
    expires = datetime.strptime(record["expires"], "%Y-%m-%d %H:%M").replace(tzinfo=timezone.utc)
    return {"customer": record["customer"], "expires": expires}


def days_left(licence, now):
    return (licence["expires"] - now).days


def due_for_renewal(records):
    now = datetime.now(timezone.utc)
    licences = [parse_licence(record) for record in records]
    due = []
    for licence in licences:
        if days_left(licence, now) < 30:
            due.append(licence["customer"])
    return due


if __name__ == "__main__":
    print(due_for_renewal([{"customer": "c-17", "expires": "2024-03-01 00:00"}]))
