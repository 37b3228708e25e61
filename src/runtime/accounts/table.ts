// The flows that defaults/ declares, by their operations' ids.
import type { Flow } from "./flow.js";
import { changeEmail, changePassword, confirm, override, reset } from "./flows/credentials.js";
import { discloseAccount } from "./flows/disclosure.js";
import { createKey, rotateKey } from "./flows/keys.js";
import { closeTenant, moveTenant, renameTenant } from "./flows/lifecycle.js";
import { askForLink, logIn, logOut, redeem } from "./flows/login.js";
import { authorize, callback } from "./flows/providers.js";
import { add, resend, signUp, verify } from "./flows/registration.js";
import { deleteAccount, getAccount, setProfile } from "./flows/self.js";
import { accept, addMember, createTenant, leaveTenant } from "./flows/tenants.js";
import { confirmTotp, removeTotp, startTotp } from "./flows/totp.js";
import { updateAccount } from "./flows/update.js";

export const FLOWS: ReadonlyMap<string, Flow> = new Map(
  Object.entries({
    "$account.signup": signUp,
    "$account.verify": verify,
    "$account.resend": resend,
    "$account.add": add,
    "$account.login": logIn,
    "$account.send_link": askForLink("login"),
    "$account.redeem": redeem,
    "$account.authorize": authorize,
    "$account.callback": callback,
    "$account.logout": logOut,
    "$account.recover": askForLink("reset"),
    "$account.reset": reset,
    "$account.change_password": changePassword,
    "$account.override": override,
    "$account.change_email": changeEmail,
    "$account.confirm": confirm,
    "$account.start_totp": startTotp,
    "$account.confirm_totp": confirmTotp,
    "$account.remove_totp": removeTotp,
    "$account.get": getAccount,
    "$account.update": updateAccount,
    "$account.disclose": discloseAccount,
    "$account.set_profile": setProfile,
    "$account.delete": deleteAccount,
    "$account.accept": accept,
    "$account.leave": leaveTenant,
    "$tenant.create": createTenant,
    "$tenant.rename": renameTenant,
    "$tenant.close": closeTenant,
    "$tenant.suspend": moveTenant("suspended"),
    "$tenant.resume": moveTenant("active"),
    "$tenant.delete": moveTenant("deleting"),
    "$member.create": addMember,
    "$key.create": createKey,
    "$key.rotate": rotateKey,
  }),
);
