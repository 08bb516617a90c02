"""`glowplug up`: Kafka and the four services on this machine."""

import signal
from pathlib import Path
from typing import Annotated

import typer


def up(
    data_dir: Annotated[
        Path, typer.Option(help="Where Kafka's data, the models and the logs are kept.")
    ] = Path(".glowplug"),
    port: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=65532,
            show_default="8000",
            help="The API's port. The other services report their health on the next three.",
        ),
    ] = None,
    kafka_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The local Kafka's port.")
    ] = 9092,
) -> None:
    """Run the four services until Ctrl-C, on a local Kafka unless GLOWPLUG_KAFKA names one."""
    from rich.console import Console

    from glowplug.config.settings import DEFAULT_PORTS, Settings
    from glowplug_cli.local.stack import Stack

    settings = Settings()
    port = port or settings.port or DEFAULT_PORTS["request"]
    settings = settings.model_copy(update={"port": port})
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    stack = Stack(data_dir, settings, kafka_port=kafka_port, report=console.print)
    treat_stop_signals_as_ctrl_c()
    with stack:
        console.print(
            f"Glowplug is up. Ctrl-C stops it.\n"
            f"  API    {stack.url} (described at /docs, with a console at /console)\n"
            f"  Kafka  {stack.settings.kafka} (GLOWPLUG_KAFKA for other commands)\n"
            f"  Logs   {stack.log_dir}"
        )
        wait_for_ctrl_c()
        console.print("Stopping")


def treat_stop_signals_as_ctrl_c() -> None:
    """SIGTERM and the end of the terminal then unwind the program, and so clean up after it."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        # `nohup` has asked for SIGHUP to be ignored.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def wait_for_ctrl_c() -> None:
    try:
        while True:
            signal.pause()
    except KeyboardInterrupt:
        return
