class ShardWriter:
    def __init__(self, shard_count):
        self.shard_count = shard_count
        self.files = []

    def write_event(self, event_id, text):
        path = f"shard-{event_id % self.shard_count}.log"
        with open(path, "a", encoding="utf-8") as file:
            file.write(text + "\n")

    def finish(self):
        for file in self.files:
            file.close()


def archive(events):
    writer = ShardWriter(shard_count=4)
    for event_id, text in enumerate(events):
        writer.write_event(event_id, text)
    writer.finish()
