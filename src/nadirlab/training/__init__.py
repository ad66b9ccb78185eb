"""Lightning training: the module, its data, optimisers and callbacks."""
