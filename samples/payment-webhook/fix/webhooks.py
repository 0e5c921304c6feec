import json


def receipt_for(payment):
    if payment["customer"] is None:
        return f"{payment['amount'] / 100:.2f} {payment['currency']} (guest)"
    country = payment["customer"]["address"]["country"]
    amount = payment["amount"] / 100
    return f"{amount:.2f} {payment['currency']} ({country})"


HANDLERS = {"payment.succeeded": receipt_for}


def dispatch(raw_body):
    event = json.loads(raw_body)
    handler = HANDLERS.get(event["type"])
    if handler is None:
        return "ignored"
    return handler(event["data"])
