flopcast_module(catalog USES core)
