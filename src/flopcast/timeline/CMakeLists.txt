flopcast_module(timeline USES device fabric)
