"""Message-passing networks on graphs of sites."""
