flopcast_module(commands USES report)
