"""The bounds on input. Each is refused at the door, and `docs/reliability.md` lists them."""

BODY_BYTES = 4 * 2**20
RECORD_BYTES = 900_000  # Leaves room under Kafka's default limit of 1 MiB.
BATCH_LENGTH = 1_000
ID_LENGTH = 256
TITLE_LENGTH = 1_000
CATEGORIES = 64
SLATE_SIZE = 100
LISTED_ITEMS = 10_000
HISTORY_LENGTH = 10_000
CLOCK_SKEW_SECONDS = 86_400
REPLY_PARTITIONS = 16
