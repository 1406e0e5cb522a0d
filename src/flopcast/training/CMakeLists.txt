flopcast_module(training USES timeline model compiler)
