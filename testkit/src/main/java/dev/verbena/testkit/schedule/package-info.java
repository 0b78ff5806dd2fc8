/** Random work under random faults, which every software provider has to survive. For Verbena's own tests. */
@NullMarked
package dev.verbena.testkit.schedule;

import org.jspecify.annotations.NullMarked;
