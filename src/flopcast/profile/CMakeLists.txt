flopcast_module(profile USES timeline compiler)
