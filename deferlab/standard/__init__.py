"""Stock operators, sensors and triggers, and stand-ins for those of providers."""
