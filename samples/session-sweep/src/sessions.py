IDLE_LIMIT = 1800


class SessionStore:
    def __init__(self):
        self.last_seen = {}

    def touch(self, session_id, now):
        self.last_seen[session_id] = now

    def expire(self, now):
        for session_id, seen in self.last_seen.items():
            if now - seen > IDLE_LIMIT:
                del self.last_seen[session_id]
        return len(self.last_seen)


if __name__ == "__main__":
    store = SessionStore()
    store.touch("s1", 100)
    store.touch("s2", 3500)
    print(store.expire(3600), "active")
