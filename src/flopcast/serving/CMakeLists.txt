flopcast_module(serving USES timeline model compiler)
