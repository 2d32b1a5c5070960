"""Support for particular libraries: FSDP, ZeRO and torchdata."""
