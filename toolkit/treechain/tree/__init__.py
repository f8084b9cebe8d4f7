"""The topic tree. `topic_tree` is the public face; docs/architecture.md maps the kernels."""
