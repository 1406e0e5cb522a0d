flopcast_module(fabric USES kernel catalog)
