import csv


def parse_row(row):
    sku = row["sku"].strip().upper()
    if not row["quantity"].strip():
        return sku, 0
    quantity = int(row["quantity"])
    return sku, quantity


def import_deliveries(path):
    stock = {}
    with open(path, newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            sku, quantity = parse_row(row)
            stock[sku] = stock.get(sku, 0) + quantity
    return stock


if __name__ == "__main__":
    print(import_deliveries("supplier.csv"))
