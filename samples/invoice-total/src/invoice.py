import configparser

TERMS = """
[billing]
currency = EUR
tax_rate = 0.19
"""


def load_terms():
    parser = configparser.ConfigParser()
    parser.read_string(TERMS)
    billing = parser["billing"]
    return billing["currency"], billing["tax_rate"]


def gross_amount(net, tax_rate):
    return round(net * (1 + tax_rate), 2)


def invoice_total(amounts):
    currency, tax_rate = load_terms()
    return f"{gross_amount(sum(amounts), tax_rate)} {currency}"


if __name__ == "__main__":
    print(invoice_total([19.5, 80.0]))
