flopcast_module(compiler USES graph kernel catalog)
