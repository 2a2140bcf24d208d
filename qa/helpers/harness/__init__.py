"""What the end-to-end tests share: a private PCP stack, a client and described machines."""
