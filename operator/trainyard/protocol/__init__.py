"""What agents and the operator say to each other.

Both directions carry whole states, so a lost message costs nothing. Unknown fields are ignored and new ones have
defaults, because running agents outlive an upgrade of the operator.
"""
