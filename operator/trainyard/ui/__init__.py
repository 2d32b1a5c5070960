"""The page that trainyard ui serves on loopback. Its facts come from views/, and static/ draws them."""
