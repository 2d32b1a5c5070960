"""A program's state: taking its parts apart into JSON trees and tensors, and loading them back."""

from trainyard_checkpoint.state.parts import Part

__all__ = ["Part"]
