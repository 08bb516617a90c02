"""What the commands do to a running Glowplug, all through Kafka."""
