import configparser
from pathlib import Path


def load_rates():
    rates = configparser.ConfigParser()
    rates.read(Path(__file__).with_name("rates.ini"))
    return rates


def quote(rates, zone, weight_kg):
    zone_rates = rates[zone]
    base = zone_rates.getfloat("base")
    return base + weight_kg * zone_rates.getfloat("per_kg")


if __name__ == "__main__":
    print(quote(load_rates(), "europe", 2.5))
