from glowplug_cli.main import main

main()
