"""What a power cut does to a broker's files."""

from kafka.admin import ConfigResource

from glowplug.streaming import clients


def unsynced_topics(settings):
    """The topics, Kafka's own included, whose writes the broker acknowledges from memory."""
    with clients.admin(settings) as admin:
        resources = [
            ConfigResource("TOPIC", name, ["flush.messages"]) for name in admin.list_topics()
        ]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
    return {name for name, config in configs.items() if config["flush.messages"]["value"] != "1"}


def segment_sizes(log_dir, topics):
    files = (file for topic in topics for file in log_dir.glob(f"{topic}-[0-9]*/*.log"))
    return {file: file.stat().st_size for file in files}


def cut_back(log_dir, topics, sizes, rng):
    """Each file loses most of what it gained since `sizes`, perhaps ending inside a record."""
    for file, size in segment_sizes(log_dir, topics).items():
        safe = sizes.get(file, 0)
        with file.open("r+b") as segment:
            segment.truncate(rng.randint(safe, (safe + size) // 2))
