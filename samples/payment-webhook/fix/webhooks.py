import json


def receipt_for(payment):
    customer = payment.get("customer")
    country = customer["address"]["country"] if customer else "unknown"
    amount = payment["amount"] / 100
    return f"{amount:.2f} {payment['currency']} ({country})"


HANDLERS = {"payment.succeeded": receipt_for}


def dispatch(raw_body):
    event = json.loads(raw_body)
    handler = HANDLERS.get(event["type"])
    if handler is None:
        return "ignored"
    return handler(event["data"])
