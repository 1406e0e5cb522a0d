flopcast_module(graph USES core)
