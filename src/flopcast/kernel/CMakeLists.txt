flopcast_module(kernel USES core)
