flopcast_module(evidence USES planner LIBRARIES Eigen3::Eigen)
