/**
 * The InfiniBand communication manager (CM), which exchanges management datagrams (MADs) on QP 1.
 *
 * <pre>
 * connect        REQ (request), REP (reply), RTU (ready to use)
 * refuse         REJ (reject)
 * ask for time   MRA (message receipt acknowledgement)
 * disconnect     DREQ (disconnect request), DREP (disconnect reply)
 * find a UD QP   SIDR_REQ, SIDR_REP (service ID resolution)
 * </pre>
 *
 * <p>All state is guarded by the worker's lock, unless a type says otherwise.
 */
@NullMarked
package dev.verbena.roce.cm;

import org.jspecify.annotations.NullMarked;
