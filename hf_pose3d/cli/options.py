"""Options that several commands take."""

import argparse

import torch


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=_available_device, help="such as cpu or cuda:1 (a GPU if there is one)")


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.replace(",", " ").split()]


def _available_device(name: str) -> str:
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError) as error:
        raise argparse.ArgumentTypeError(f"{name} is not available here. Use cpu, or leave it out.") from error
    return name
