"""Times Glowplug beside its peers, in one run, on real Kafka."""
