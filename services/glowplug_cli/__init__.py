"""The `glowplug` command."""
