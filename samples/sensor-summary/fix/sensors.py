import json


def mean(values):
    return sum(values) / len(values)


def summarise(upload):
    summary = {}
    for sensor in upload["sensors"]:
        readings = [value for value in sensor["readings"] if value is not None]
        if not readings:
            continue
        summary[sensor["id"]] = round(mean(readings), 1)
    return summary


if __name__ == "__main__":
    with open("upload.json", encoding="utf-8") as file:
        print(summarise(json.load(file)))
