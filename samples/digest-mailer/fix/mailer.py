import os


def mail_settings():
    sender = os.environ["MAIL_FROM"]
    os.environ.setdefault("SMTP_HOST", "localhost")
    host = os.environ["SMTP_HOST"]
    port = int(os.environ.get("SMTP_PORT", "587"))
    return {"sender": sender, "host": host, "port": port}


def queue_digest(headlines):
    settings = mail_settings()
    body = "\n".join(f"- {headline}" for headline in headlines)
    return {"relay": f"{settings['host']}:{settings['port']}", "body": body}


if __name__ == "__main__":
    print(queue_digest(["Quarter closed", "New office opens"]))
