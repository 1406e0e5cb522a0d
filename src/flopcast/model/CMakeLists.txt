flopcast_module(model USES kernel)
