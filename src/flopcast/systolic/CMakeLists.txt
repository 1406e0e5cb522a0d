flopcast_module(systolic USES core)
