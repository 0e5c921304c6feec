import resource

from shards import archive

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
archive([f"event {number}" for number in range(200)])
