package dev.verbena.nfs;

import dev.verbena.testkit.WithVerbena;

@WithVerbena(simulated = false, provider = "roce")
class IdleOverRoceTest extends IdleTest {}
