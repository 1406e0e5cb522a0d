flopcast_module(economics USES catalog)
