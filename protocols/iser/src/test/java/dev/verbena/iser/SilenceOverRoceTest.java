package dev.verbena.iser;

import dev.verbena.testkit.WithVerbena;

@WithVerbena(simulated = false, provider = "roce")
class SilenceOverRoceTest extends SilenceTest {}
