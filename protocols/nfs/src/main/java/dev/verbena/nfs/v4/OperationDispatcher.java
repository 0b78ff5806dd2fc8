package dev.verbena.nfs.v4;

import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import java.io.IOException;

/** Dispatches each operation to its implementation. */
final class OperationDispatcher {
    private OperationDispatcher() {}

    static void run(Operation operation, CompoundContext context) throws Nfs4Exception, IOException {
        switch (operation) {
            case EXCHANGE_ID -> SessionOperations.exchangeId(context);
            case CREATE_SESSION -> SessionOperations.createSession(context);
            case BIND_CONN_TO_SESSION -> SessionOperations.bindConnection(context);
            case BACKCHANNEL_CTL -> SessionOperations.controlBackchannel(context);
            case DESTROY_SESSION -> SessionOperations.destroySession(context);
            case DESTROY_CLIENTID -> SessionOperations.destroyClient(context);
            case RECLAIM_COMPLETE -> SessionOperations.completeReclaim(context);
            // No client can have chosen that kind of protection (18.47.3).
            case SET_SSV -> throw new Nfs4Exception(Nfs4Status.INVAL);
            case PUTFH -> NameOperations.putHandle(context);
            case PUTROOTFH, PUTPUBFH -> NameOperations.putRoot(context);
            case GETFH -> context.out.putOpaque(context.file().handle().toBytes());
            case SAVEFH -> context.save();
            case RESTOREFH -> context.restore();
            case LOOKUP -> NameOperations.lookUp(context);
            case LOOKUPP -> NameOperations.lookUpParent(context);
            case SECINFO -> NameOperations.securityOfEntry(context);
            case SECINFO_NO_NAME -> NameOperations.security(context);
            case CREATE -> NameOperations.create(context);
            case LINK -> NameOperations.link(context);
            case REMOVE -> NameOperations.remove(context);
            case RENAME -> NameOperations.rename(context);
            case READDIR -> new Readdir(context).run();
            case ACCESS -> FileOperations.access(context);
            case GETATTR -> FileOperations.getAttributes(context);
            case SETATTR -> FileOperations.setAttributes(context);
            case VERIFY -> Nfs4Status.NOT_SAME.when(!FileOperations.hasAttributes(context));
            case NVERIFY -> Nfs4Status.SAME.when(FileOperations.hasAttributes(context));
            case READLINK -> context.out.putPlaceable(context.export.contents.readLink(context.file()));
            case READ -> FileOperations.read(context);
            case WRITE -> FileOperations.write(context);
            case COMMIT -> FileOperations.commit(context);
            case OPEN -> new OpenOperation(context).run();
            case OPEN_DOWNGRADE -> StateOperations.downgrade(context);
            case CLOSE -> StateOperations.close(context);
            case LOCK -> StateOperations.lock(context);
            case LOCKT -> StateOperations.testLock(context);
            case LOCKU -> StateOperations.unlock(context);
            case TEST_STATEID -> StateOperations.testStateIds(context);
            case FREE_STATEID -> context.clients.stateTable.free(context.client(), context.getStateId());
            // Delegations, pNFS and named attributes.
            default -> throw new Nfs4Exception(Nfs4Status.NOTSUPP);
        }
    }
}
